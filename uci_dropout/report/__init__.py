"""Tables, comparisons and plots. They read stored runs and never train."""
