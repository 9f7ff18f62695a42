"""Methods turn training sets into models. They schedule nothing and never see a test row."""
