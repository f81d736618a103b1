"""Rebuild liveness.onnx. An interrupted run resumes from its last checkpoint."""

from training.liveness.corpus import get_corpus_path
from training.liveness.export import export_student
from training.liveness.preparation import PORTRAIT_COUNTS, write_corpus
from training.liveness.recipe import train_student
from training.liveness.report import print_report


def main() -> None:
    for part in PORTRAIT_COUNTS:
        if not get_corpus_path(part).exists():
            write_corpus(part)
    train_student()
    export_student()
    print_report()


if __name__ == "__main__":
    main()
