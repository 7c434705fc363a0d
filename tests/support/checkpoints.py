"""Small checkpoints with random weights, for the real packages whose published ones need a hub."""

import dataclasses
import importlib

import torch


def _randomised(network):
    # Output projections start at zero, which would make every prediction the same.
    for parameter in network.parameters():
        if parameter.ndim == 2 and not parameter.any():
            torch.nn.init.normal_(parameter, std=0.2)
    return network.state_dict()


def tabicl_checkpoint(path, **changes):
    from tabicl._model.tabicl import TabICL

    torch.manual_seed(0)
    config = {"embed_dim": 16, "col_num_blocks": 1, "col_nhead": 2, "col_num_inds": 8}
    config |= {"row_num_blocks": 1, "row_nhead": 2, "icl_num_blocks": 1, "icl_nhead": 2} | changes
    torch.save({"config": config, "state_dict": _randomised(TabICL(**config))}, path)
    return str(path)


VERSIONS = ("v2", "v2.5", "v2.6", "v3", "v3.5")


def small_network(architecture, **changes):
    """The network and its settings."""
    module = importlib.import_module(f"tabpfn.architectures.tabpfn_{architecture}")
    sizes = {"max_num_classes": 10, "num_buckets": 2, "nlayers": 2}
    if architecture.startswith("v3"):
        sizes |= {"embed_dim": 32, "dist_embed_num_heads": 2, "feat_agg_num_heads": 2}
        sizes |= {"feat_agg_num_cls_tokens": 4, "icl_num_heads": 2, "icl_num_kv_heads_test": 1}
    else:
        sizes |= {"emsize": 64, "nhead": 2}
    torch.manual_seed(0)
    config = module.parse_config(sizes | changes)[0]
    network = module.get_architecture(config).eval()
    # Norms start at one and output projections at zero, which would hide mistakes.
    for name, parameter in network.named_parameters():
        if "freqs" not in name:
            parameter.data += 0.05 * torch.randn(parameter.shape)
    return network, config


def tabpfn_checkpoint(folder, version, regressor=False):
    """Laid out as that version's published file is, with the fingerprint feature on."""
    from tabpfn.architectures.shared.bar_distribution import FullSupportBarDistribution
    from tabpfn.constants import ModelVersion
    from tabpfn.inference_config import InferenceConfig

    architecture = version.replace(".", "_")
    head = {"num_buckets": 100, "max_num_classes": 10 * (version == "v3.5")} if regressor else {}
    network, config = small_network(architecture, **head)
    content = {"config": dataclasses.asdict(config), "state_dict": network.state_dict()}
    if regressor and version.startswith("v2"):
        loss = FullSupportBarDistribution(torch.linspace(-4, 4, 101))
        content["state_dict"] |= loss.state_dict(prefix="criterion.")
    if version != "v2":
        content["architecture_name"] = "base" if version == "v2.5" else f"tabpfn_{architecture}"
    if version not in ("v2", "v2.5"):
        settings = InferenceConfig.get_default(
            "regression" if regressor else "multiclass", ModelVersion.V2_5
        )
        content["inference_config"] = dataclasses.asdict(settings)
    path = folder / f"random-{version}.ckpt"
    torch.save(content, path)
    return str(path)
