from capacity_platform.cli import main

main()
