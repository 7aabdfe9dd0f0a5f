"""Finding the rows and cells of a table in text or in a workbook."""
