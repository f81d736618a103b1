"""Reproduce both papers' Yale B experiments, and print the tables of docs/papers.md."""

from benchmarks.publishing import create_parser, publish_table
from benchmarks.yale import correlations, error_rates
from benchmarks.yale.images import list_images


def main() -> None:
    args = create_parser("papers", __doc__).parse_args()
    images, training = (list_images(args.shared / "faces" / name) for name in ("yale-b-eval", "yale-b-train"))
    for table in (
        *error_rates.build_tables(images, training, args.shared / "models"),
        *correlations.build_tables(images),
    ):
        publish_table(table, args.write)


if __name__ == "__main__":
    main()
