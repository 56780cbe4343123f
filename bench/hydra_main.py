"""Prints the resolved config as one line of JSON. bench/config.js names the config with --config-path and --config-name."""
import json

import hydra
from omegaconf import DictConfig, OmegaConf


@hydra.main(version_base=None)
def main(config: DictConfig) -> None:
    print(json.dumps(OmegaConf.to_container(config, resolve=True)))


if __name__ == "__main__":
    main()
