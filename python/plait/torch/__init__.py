"""Importing this makes ``torch.distributed.init_process_group("plait")`` work.

Once Plait is installed, torch imports it by itself. The C library loads with the first group.
"""


def _create(options: object, _backend_options: object) -> object:
    from plait.torch._group import ProcessGroupPlait

    return ProcessGroupPlait(options)


def _register() -> None:
    # Importing torch may call this function, so it must exist before torch is imported.
    import torch.distributed as dist

    if dist.is_available():
        dist.Backend.register_backend("plait", _create, extended_api=True, devices=["cpu"])


_register()
