from regmodel.cli.app import main

main()
