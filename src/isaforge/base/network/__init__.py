"""Reaching servers as pip and conda do: certificates, proxies, passwords and retries."""
