"""From a CSV file or a workbook, as people save them, to a frame."""
