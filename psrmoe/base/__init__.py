"""What every part uses: errors, whole files, plot style, the cache, devices and hosts."""
