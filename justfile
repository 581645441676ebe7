set shell := ["bash", "-euo", "pipefail", "-c"]

import "just/setup.just"
import "just/page.just"
import "just/dist.just"

# List the recipes
default:
    @just --list --unsorted
