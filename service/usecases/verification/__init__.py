"""1:1 verification: /verify and /compare, and the probe handling that /identify shares."""
