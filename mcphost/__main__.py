from mcphost.cli import main

main()
