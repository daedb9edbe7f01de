"""The functions that a model file may hold."""

from riskbound._functions.expansion import KernelExpansion
from riskbound._functions.function import Function
from riskbound._functions.linear import LinearFunction
from riskbound._functions.stumps import StumpSum
from riskbound._functions.trees import TreeEnsemble

FUNCTIONS: dict[str, type[Function]] = {
    function.kind: function
    for function in (LinearFunction, KernelExpansion, StumpSum, TreeEnsemble)
}
