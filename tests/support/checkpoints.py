"""Small checkpoints with random weights, for the real packages whose published ones need a hub."""

import dataclasses

import torch


def _randomised(network):
    # Output projections start at zero, which would make every prediction the same.
    for parameter in network.parameters():
        if parameter.ndim == 2 and not parameter.any():
            torch.nn.init.normal_(parameter, std=0.2)
    return network.state_dict()


def tabicl_checkpoint(path):
    from tabicl._model.tabicl import TabICL

    torch.manual_seed(0)
    config = {"embed_dim": 16, "col_num_blocks": 1, "col_nhead": 2, "col_num_inds": 8}
    config |= {"row_num_blocks": 1, "row_nhead": 2, "icl_num_blocks": 1, "icl_nhead": 2}
    torch.save({"config": config, "state_dict": _randomised(TabICL(**config))}, path)
    return str(path)


def tabpfn_v2_checkpoint(path):
    from tabpfn.architectures import tabpfn_v2

    torch.manual_seed(0)
    config, _ = tabpfn_v2.parse_config(
        {"max_num_classes": 10, "num_buckets": 2, "emsize": 32, "nhead": 2, "nlayers": 2}
    )
    state = _randomised(tabpfn_v2.get_architecture(config))
    torch.save(
        {
            "config": dataclasses.asdict(config),
            "state_dict": state,
            "architecture_name": "tabpfn_v2",
        },
        path,
    )
    return str(path)
