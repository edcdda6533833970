from kdeclf.cli.main import main

main()
