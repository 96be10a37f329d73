"""Classical and Bayesian linear models, as scikit-learn estimators."""

from conjugate_lm.linear_models._bayesian import (
    BayesianLinearRegressionKnownVariance,
    BayesianLinearRegressionUnknownVariance,
)
from conjugate_lm.linear_models._elastic_net import ElasticNet, Lasso, enet_path, lasso_path
from conjugate_lm.linear_models._elastic_net_cv import ElasticNetCV, LassoCV
from conjugate_lm.linear_models._evidence import ARDRegression, BayesianRidge
from conjugate_lm.linear_models._glm import GeneralizedLinearModel, LogisticRegression
from conjugate_lm.linear_models._lars import LARS, LassoLARS, lars_path
from conjugate_lm.linear_models._least_squares import LinearRegression, Ridge, RidgeRegression
from conjugate_lm.linear_models._naive_bayes import GaussianNBClassifier
from conjugate_lm.linear_models._sgd import SGDClassifier, SGDRegressor

__all__ = [
    "LARS",
    "ARDRegression",
    "BayesianLinearRegressionKnownVariance",
    "BayesianLinearRegressionUnknownVariance",
    "BayesianRidge",
    "ElasticNet",
    "ElasticNetCV",
    "GaussianNBClassifier",
    "GeneralizedLinearModel",
    "Lasso",
    "LassoCV",
    "LassoLARS",
    "LinearRegression",
    "LogisticRegression",
    "Ridge",
    "RidgeRegression",
    "SGDClassifier",
    "SGDRegressor",
    "enet_path",
    "lars_path",
    "lasso_path",
]
