"""The command line. Its modules import the heavy libraries only inside a command, so that --help is instant."""
