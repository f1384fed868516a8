"""Finding the forms and the products that the residuals of a first choice ask for."""
