"""A module for each kind of subject. Each rule gives a finding about one subject, or None."""
