"""The conda plugin: `conda_isaforge` runs inside conda, and the rest answers its questions."""
