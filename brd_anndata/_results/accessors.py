"""anndata's accessors, such as `A.obs["leiden"]`, and their string forms, such as "obs.leiden"."""

from typing import Any, Literal

from anndata import AnnData
from anndata.acc import AdRef, LayerAcc, MetaAcc, RefAcc

from .._validation import Parameter, ParameterError

type ColumnRef = str | AdRef
type LayerRef = str | LayerAcc


def resolve_column(adata: AnnData, dim: Literal["obs", "var"], parameter_name: str, value: Any) -> Any:
    """The name of the column that `value` refers to. Any other value, such as None, passes through."""
    if isinstance(value, str):
        return value if value in getattr(adata, dim).columns else value.removeprefix(f"{dim}.")
    match value:
        case AdRef(MetaAcc(scope=None) as accessor, str(name)) if accessor.dim == dim:
            return name
        case AdRef() | RefAcc():
            raise ParameterError(
                t"{Parameter(parameter_name, value)} must point to a column of {dim}, as A.{dim}['x'] does."
            )
    return value


def resolve_layer(adata: AnnData, layer: Any, use_raw: bool | None) -> tuple[str | None, bool | None]:
    """`layer` as a name, and `use_raw`, which is False if `layer` refers to X."""
    if isinstance(layer, LayerAcc) and layer.scope is None:
        name = layer.k
    elif isinstance(layer, AdRef | RefAcc):
        raise ParameterError(t"{Parameter('layer', layer)} must point to a matrix, as A.layers['name'] does.")
    elif isinstance(layer, str) and layer not in adata.layers:
        name = None if layer == "X" else layer.removeprefix("layers.")
    else:
        return layer, use_raw
    if use_raw:
        raise ParameterError(
            t"Both {Parameter('layer')} and {Parameter('use_raw', True)} select a matrix. Pass only one."
        )
    return name, use_raw if name else False
