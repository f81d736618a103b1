"""Time the service, its commands and its peers, and print the tables of docs/speed.md. Requires Linux."""

from benchmarks.environment import create_environment_parser, open_environment
from benchmarks.publishing import README, publish_table
from benchmarks.timing import commands, routes, scale, stages, throughput

PARTS = {"throughput": throughput, "stages": stages, "routes": routes, "scale": scale, "commands": commands}


def main() -> None:
    parser = create_environment_parser("speed", __doc__, list(PARTS))
    parser.add_argument("--postgres", metavar="URL", help="a server to create databases on; without it, SQLite only")
    args = parser.parse_args()
    with open_environment(args, args.postgres) as environment:
        for name in args.only:
            for table in PARTS[name].build_tables(environment):
                publish_table(table, args.write and (README if table.title == throughput.HEADLINE else args.write))


if __name__ == "__main__":
    main()
