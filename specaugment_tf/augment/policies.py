"""The operations that a policy stands for."""

from collections.abc import Iterator, Sequence

from specaugment_tf.operation import Operation
from specaugment_tf.operations import rand
from specaugment_tf.operations.band_gain import BandGain
from specaugment_tf.operations.frequency_mask import FrequencyMask
from specaugment_tf.operations.frequency_warp import FrequencyWarp
from specaugment_tf.operations.time_mask import TimeMask
from specaugment_tf.operations.time_warp import BY_METHOD
from specaugment_tf.policy import AnyPolicy, Policy, PolicyList, RandPolicy
from specaugment_tf.policy_changes import changed


def _fixed(p: Policy) -> Iterator[Operation]:
    if p.time_warp and p.time_warp_max_ratio:
        yield BY_METHOD[p.warp_method](p.time_warp, p.time_warp_max_ratio)
    if p.freq_warp:
        yield FrequencyWarp(p.freq_warp)
    if p.gain_bands and p.gain_db:
        yield BandGain(p.gain_bands, p.gain_db, p.units_per_db)
    if p.freq_masks and (p.freq_mask_width or p.freq_mask_width_ratio):
        adaptive = p.freq_mask_width_ratio, p.freq_mask_full_length
        yield FrequencyMask(p.freq_mask_width or 0, p.freq_masks, *adaptive, p.fill)
    if (p.time_masks or p.time_masks_ratio) and (p.time_mask_width or p.time_mask_width_ratio):
        ratios = p.time_mask_max_ratio, p.time_mask_width_ratio, p.time_masks_ratio
        yield TimeMask(p.time_mask_width or 0, p.time_masks or 0, *ratios, p.fill)


def parts(policy: Policy | RandPolicy | PolicyList) -> Sequence[AnyPolicy]:
    """What a policy applies in order, or what a `RandPolicy` chooses from."""
    if isinstance(policy, RandPolicy):
        given = {"fill": policy.fill, "units_per_db": policy.units_per_db}
        given = {name: value for name, value in given.items() if value != getattr(RandPolicy, name)}
        choices = [changed(choice, given) for choice in policy.operations or rand.OPERATIONS]
        return choices if policy.num_ops and policy.magnitude else []
    return policy.policies if isinstance(policy, PolicyList) else list(_fixed(policy))


def operations(policy: AnyPolicy) -> list[Operation]:
    """All the operations in a policy, at any depth."""
    if isinstance(policy, Operation):
        return [policy]
    return [operation for part in parts(policy) for operation in operations(part)]
