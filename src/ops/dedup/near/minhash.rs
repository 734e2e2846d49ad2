//! MinHash signatures, and the bands that they are cut into so that similar ones share a key.
//!
//! Two sets have the same least value under a random permutation with a chance that is their Jaccard similarity.

use twox_hash::XxHash3_64;

/// The number of permutations.
pub(super) const HASHES: usize = 128;
/// The bands are as long as they can be while a pair at the threshold shares one with this chance.
const RECALL: f64 = 0.98;

/// Each permutation multiplies by one of these odd numbers, which come from SplitMix64.
const MULTIPLIERS: [u32; HASHES] = {
    let (mut multipliers, mut index) = ([0; HASHES], 0);
    while index < HASHES {
        let mut bits = (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        multipliers[index] = (bits >> 32) as u32 | 1;
        index += 1;
    }
    multipliers
};

/// The least value of a set under each permutation.
pub(super) struct Signature([u32; HASHES]);

/// One byte of each value of a signature.
pub(super) type Sketch = [u8; HASHES];

impl Signature {
    pub(super) const EMPTY: Self = Self([u32::MAX; HASHES]);

    /// Adds hashes to the set. The inner loop is a vector multiplication and a vector minimum, on values that stay in
    /// registers.
    #[inline(always)]
    pub(super) fn add(&mut self, hashes: &[u64]) {
        const AT_ONCE: usize = 64;
        let groups = self.0.as_chunks_mut::<AT_ONCE>().0.iter_mut().zip(MULTIPLIERS.as_chunks::<AT_ONCE>().0);
        for (values, multipliers) in groups {
            let mut least = *values;
            for &hash in hashes {
                // Zero would be the least under every permutation.
                let odd = hash as u32 | 1;
                for index in 0..AT_ONCE {
                    least[index] = least[index].min(odd.wrapping_mul(multipliers[index]));
                }
                // This keeps the compiler from making vectors of the hashes, which would leave the values in memory.
                std::hint::black_box(());
            }
            *values = least;
        }
    }

    pub(super) fn sketch(&self) -> Sketch {
        self.0.map(|value| (value >> 1) as u8)
    }
}

/// The number of places in which two sketches are equal. Over [`HASHES`], that estimates the similarity of their sets.
#[inline(always)]
pub(super) fn agreement(one: &Sketch, other: &Sketch) -> u8 {
    one.iter().zip(other).map(|(one, other)| u8::from(one == other)).sum()
}

/// The agreement that lies so many standard `deviations` from what is expected at a `similarity`.
pub(super) fn agreement_at(similarity: f64, deviations: f64) -> u8 {
    let expected = HASHES as f64 * similarity;
    (expected + deviations * (expected * (1.0 - similarity)).sqrt()).clamp(1.0, HASHES as f64) as u8
}

/// How a signature is cut.
#[derive(Clone, Copy)]
pub(super) struct Bands {
    /// The number of values in each.
    rows: usize,
}

impl Bands {
    pub(super) fn for_threshold(threshold: f64) -> Self {
        let power = |base: f64, exponent: usize| std::iter::repeat_n(base, exponent).product::<f64>();
        let recall = |rows: usize| 1.0 - power(1.0 - power(threshold, rows), HASHES / rows);
        Self { rows: (1..=HASHES).rfind(|&rows| recall(rows) >= RECALL).unwrap_or(1) }
    }

    /// A key for each band, and one for the `digest` of the whole text.
    pub(super) fn keys(self, signature: &Signature, digest: u64) -> impl Iterator<Item = u64> {
        let key = |(band, seed)| XxHash3_64::oneshot_with_seed(seed, bytemuck::cast_slice(band)) & !1;
        signature.0.chunks_exact(self.rows).zip(0..).map(key).chain([digest | 1])
    }

    /// Whether a key is that of a digest.
    pub(super) fn is_of_digest(key: u64) -> bool {
        key & 1 == 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_agreement_is_that_of_independent_permutations() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut sample = |_| {
            let (hashes, mut signatures): (Vec<_>, _) =
                ((0..100).map(|_| rng.u64(..)).collect(), [Signature::EMPTY; 2]);
            signatures[0].add(&hashes[..90]);
            signatures[1].add(&hashes[10..]);
            f64::from(agreement(&signatures[0].sketch(), &signatures[1].sketch())) - 0.8 * 128.0
        };
        let errors: Vec<_> = (0..500).map(&mut sample).collect();
        let [mean, variance] = [1, 2].map(|power| errors.iter().map(|error| error.powi(power)).sum::<f64>() / 500.0);
        assert!(mean.abs() < 0.7 && variance < 1.2 * 128.0 * 0.8 * 0.2, "{mean} {variance}");
    }

    #[test]
    fn a_higher_threshold_has_longer_bands() {
        assert_eq!([0.01, 0.5, 0.8, 1.0].map(|threshold| Bands::for_threshold(threshold).rows), [1, 3, 7, 128]);
    }
}
