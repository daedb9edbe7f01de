"""What every layer needs from the machine: compilation, threads, time, files and errors."""
