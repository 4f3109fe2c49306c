from tsworkers.cli import main

main()
