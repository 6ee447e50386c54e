//! Asks the CPU what it is.

use crate::config::Isa;

#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code, reason = "only x86-64 names its vendor"))]
pub(super) enum Vendor {
    Amd,
    Intel,
    Other,
}

pub(super) struct Cpu {
    pub vendor: Vendor,
    pub isa: Isa,
    /// It has AVX-512 without the shuffles of bytes that came with Ice Lake. The kernels need those, so they use AVX2.
    pub is_skylake_server: bool,
    /// The bytes in the second-level cache, which is one core's own, and in the last.
    pub private_cache: u64,
    pub last_cache: u64,
}

impl Cpu {
    /// What is assumed where the CPU does not say.
    const TYPICAL: Self = Self {
        vendor: Vendor::Other,
        isa: Isa::Baseline,
        is_skylake_server: false,
        private_cache: 1 << 20,
        last_cache: 32 << 20,
    };

    #[cfg(not(target_arch = "x86_64"))]
    pub fn detect() -> Self {
        Self::TYPICAL
    }

    #[cfg(target_arch = "x86_64")]
    pub fn detect() -> Self {
        let avx512 = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512vbmi");
        let isa = match is_x86_feature_detected!("avx2") && is_x86_feature_detected!("f16c") {
            true if avx512 => Isa::Avx512,
            true => Isa::Avx2,
            false => Isa::Baseline,
        };
        let id = raw_cpuid::CpuId::new();
        let cache = |level: u8| {
            let cache = id.get_cache_parameters()?.find(|cache| cache.level() == level)?;
            let lines = cache.associativity() * cache.physical_line_partitions() * cache.sets();
            Some((lines * cache.coherency_line_size()) as u64)
        };
        let vendor = match id.get_vendor_info().as_ref().map(|vendor| vendor.as_str()) {
            Some("AuthenticAMD") => Vendor::Amd,
            Some("GenuineIntel") => Vendor::Intel,
            _ => Vendor::Other,
        };
        Self {
            vendor,
            isa,
            is_skylake_server: is_x86_feature_detected!("avx512bw") && !avx512,
            private_cache: cache(2).unwrap_or(Self::TYPICAL.private_cache),
            last_cache: cache(3).unwrap_or(Self::TYPICAL.last_cache),
        }
    }
}
