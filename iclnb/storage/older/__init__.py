"""All that only reads what earlier releases stored. Users hold such files, so none may change."""
