"""Usage: python -m summbot.models.convert KIND SOURCE FOLDER."""

import sys
from pathlib import Path

from summbot.models.cache import FAILURE_FILE
from summbot.models.checkpoints import ModelUnavailable
from summbot.models.convert.fetch import fetch, first_line


def main(kind: str, source: str, folder: Path) -> None:
    print(f"Preparing the model {source}. This happens once.", file=sys.stderr)
    checkpoint = fetch(source)
    try:
        # Imported late, so that a failed download is reported without waiting for torch.
        from summbot.models.convert.export import export

        export(kind, checkpoint, folder)
    except Exception as error:  # a broken checkpoint can raise anything
        raise ModelUnavailable(
            f"Cannot convert the model {source}: {first_line(error)}. Check that it is a "
            "complete transformers checkpoint or LoRA adapter, or choose another model."
        ) from error


if __name__ == "__main__":
    try:
        main(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
    except ModelUnavailable as failure:
        Path(sys.argv[3], FAILURE_FILE).write_text(str(failure), encoding="utf-8")
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
