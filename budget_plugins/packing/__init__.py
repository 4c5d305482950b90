"""One prompt from many sections."""
