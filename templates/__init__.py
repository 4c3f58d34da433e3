"""Jinja templates for recipes, scripts, CI workflows and reports."""
