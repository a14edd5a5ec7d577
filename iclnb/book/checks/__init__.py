"""How a page states a check, marks an answer and shows the evidence."""
