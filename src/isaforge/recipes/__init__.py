"""What a spec generates: recipes, feedstocks and workflows."""
