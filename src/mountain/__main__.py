from mountain.cli import main

main()
