from mandelbrot import count, level

print(f"x86-64-v{level()}: {count(96, 64, 100)} points in the set")
