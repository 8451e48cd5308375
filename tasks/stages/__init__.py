"""Every stage, as one declaration each."""
