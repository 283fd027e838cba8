"""Pumice runs JAX on any GPU. JAX finds it without an import; see docs/usage.md."""

from pumice._groups import group, recv, send
from pumice._library import library_path
from pumice._profile import Profile
from pumice._profiling import profile, profile_devices

__all__ = ["Profile", "group", "library_path", "profile", "profile_devices", "recv", "send"]
