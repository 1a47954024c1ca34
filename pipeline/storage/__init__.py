"""The files of a project: where each lies, and how it is written."""
