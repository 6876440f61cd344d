"""The settings that turn a table into numbers, shared by the projection and lifting labs."""

from workbench import datasets, ndis
from workbench.labs import settings, shared
from workbench.labs.tables import TABLE, TableLab

FEATURES = (*TABLE, "target", "positive", "features", "scaling")
LAST_COLUMN = "(last column)"
WITH_TABLE: settings.When = {"dataset": (*datasets.CATALOGUE, "file")}
_SCALINGS = {
    "standard": "Mean 0, standard deviation 1",
    "range": "From −1 to 1",
    "none": "As they are",
}


class FeatureLab(TableLab):
    """A lab that needs a table as numbers, with one column to predict."""

    target: str = settings.pick(
        LAST_COLUMN,
        "target_columns",
        label="Column to predict",
        group="Data",
        when=WITH_TABLE,
        help="A column of numbers, or of text with two classes.",
    )
    features: str = settings.text(
        "",
        label="Features",
        group="Data",
        when=WITH_TABLE,
        help="Column names with commas between them. Blank: all the others.",
    )
    scaling: str = settings.choice(
        "standard",
        _SCALINGS,
        label="Scale numbers to",
        group="Data",
        when=WITH_TABLE,
        help="Scaling reads the table's own statistics, which the guarantee takes to be public. "
        "If they are not, scale the file by public values and choose “As they are”.",
    )
    positive: str = settings.text(
        "",
        max_length=200,
        label="Positive class",
        advanced=True,
        when=WITH_TABLE,
        help="The target's value to tell from all the others. Blank: the last of two, sorted.",
    )

    def target_columns(self) -> dict[str, str]:
        return {name: name for name in (LAST_COLUMN, *self.data().columns)}

    @shared(reads=FEATURES, keep=1)
    def encoded(self) -> ndis.EncodedTable:
        """Return the chosen columns as numbers."""
        table = self.data()
        target = table.columns[-1] if self.target == LAST_COLUMN else self.target
        return ndis.encode_table(
            table,
            target,
            features=settings.parse_names(self.features),
            positive=self.positive,
            scaling=self.scaling,
        )
