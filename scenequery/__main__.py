from scenequery.cli import main

main()
