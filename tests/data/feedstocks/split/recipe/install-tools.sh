cargo install --root "$PREFIX" --path tools
