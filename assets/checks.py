"""What each asset check promises, as the UI describes it."""

import dagster as dg

_DESCRIPTIONS = {
    "read_cleanly": "The source has no malformed part.",
    "usable": "Every labelled row can be used.",
    "has_held_out_texts": "Enough texts are held out to measure accuracy.",
    "covers_entities": "Every entity has a textual feature.",
    "entities_connected": "Every entity has an edge or a textual feature.",
    "loss_fell": "Training lowered the loss.",
    "learnt": "MS-LSTM's error is below that of a blind guess.",
    "meets_precision": "Some confidence meets the precision target.",
    "candidate_recall": "Most labelled mentions have their entity among their candidates.",
    "beats_most_frequent": "On dev, the chosen concept does as well as the most frequent one.",
    "described": "Most entities have a vector.",
    "beats_prior": "On dev, K-NED does as well as each mention's commonest entity.",
    "uses_labels": "The detector of mentions could learn from the complete labels.",
    "keeps_up_with_baseline": "No model is clearly behind its baseline.",
    "in_warehouse": "The warehouse shows the live release.",
    "no_row_refused": "Every row could be answered.",
    "candidates_current": "No row gave a retired or unknown candidate.",
}


def check_spec(name: str, asset: dg.AssetKey) -> dg.AssetCheckSpec:
    description = f"{_DESCRIPTIONS[name]} It is skipped where there is nothing to measure."
    return dg.AssetCheckSpec(name, asset=asset, description=description)
