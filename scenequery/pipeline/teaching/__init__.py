"""What the user tells the tool: concepts that they paint, and their answers of yes or no."""
