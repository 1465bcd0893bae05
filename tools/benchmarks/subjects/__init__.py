"""One file per subject. The command finds them by their names."""
