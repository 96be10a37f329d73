"""What every folder uses: errors, checks on input, printing, compiling and writing files."""
