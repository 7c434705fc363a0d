"""The words that a page may use, explained at its end."""

import re

WORDS = {
    "adjustment": "A correction of the model's predictions, made afterwards.",
    "AUC": "The chance that a positive row is ranked above a negative one. Guessing gives 0.5.",
    "baseline": "The choice that the others are compared with.",
    "class_separation": "How far apart the classes lie in a context, from 0 to 1.",
    "class_tv": "How far a context's class mix is from the training rows', from 0 to 1.",
    "Cliff's δ": "The chance that a result beats one of the baseline's, minus the reverse.",
    "Cohen's d": "A difference, in standard deviations of the results.",
    "context": "The labelled rows that the model predicts from.",
    "critical difference": "The gap in average rank past which two choices differ significantly.",
    "CRPS": "The error of a predicted distribution, in the target's units. Lower is better.",
    "CV": "The coefficient of variation: the standard deviation over seeds, divided by the mean.",
    "descriptor": "A number that describes a context, such as how spread out its rows are.",
    "diversity": "The mean distance between two rows of a context.",
    "draw": "One choice of a context's rows.",
    "ECE": "The mean gap between a model's confidence and how often it is right.",
    "Elo": "A rating from wins and losses. A lead of 400 points means odds of 10 to 1.",
    "equivalence": "A test that a difference is smaller than a margin, and not merely unproven.",
    "feat_shift": "How far a context's feature means are from the training rows'.",
    "Holm": "A correction that raises each p, to allow for making several comparisons.",
    "improvability": "The share of its error that the best choice on each dataset avoids.",
    "interval": "The range that is likely to hold the true value. It is 95% unless stated.",
    "k": "The number of rows in a context. “Full” is every training row.",
    "KL": "The divergence between two class mixes. It is 0 when they are equal.",
    "level": "One value of something that the job varies, such as one method or one size.",
    "log ratio": "The logarithm of one error over another. −0.05 is about 5% lower.",
    "logdet_cov": "The volume that a context's rows span, on a log scale.",
    "method": "A way to choose or make a context's rows. It is also called a selector.",
    "metric_error": "1 − AUC for two classes, log loss for more, and RMSE for a number.",
    "n": "How many results an entry is from or, for all datasets together, how many datasets.",
    "Nadeau–Bengio": "A wider interval, which allows for the rows that different splits share.",
    "oracle": "A method that looks at the test labels. It shows a limit, and cannot be deployed.",
    "p": "How likely a difference this large is if there is truly none.",
    "paired": "Compared on the same datasets, splits and seeds, so that their own noise cancels.",
    "Pareto": "The choices that no other beats in both quality and time.",
    "perturbation": "A change to a context after it is chosen, such as dropping rows.",
    "R²": "The share of a number's variance that the predictions explain.",
    "RMSE": "The root of the mean squared error, in the target's units.",
    "seed": "The number that fixes a task's random choices, so that it can be repeated.",
    "significant": "Its interval leaves out 0, and its corrected p is under 0.05.",
    "sweep": "One grid of settings in a job.",
    "task": "One context, and the model's predictions from it.",
    "term": "What an estimate is of: the choice that is compared, or a descriptor.",
    "Wilcoxon": "A test of paired differences that uses only their signs and ranks.",
    "z-scored": "Counted in standard deviations from the mean.",
    "β": "The strength of label shift. 0 balances the classes; more makes rare ones common.",
}


def words_in(text: str) -> dict[str, str]:
    used = set(re.findall(r"[\w²–-]+", text := text.replace("&#39;", "'").lower()))
    return {
        word: meaning
        for word, meaning in WORDS.items()
        if (word.lower() in text if " " in word else {word.lower(), f"{word.lower()}s"} & used)
    }
