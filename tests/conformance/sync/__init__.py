"""mbarrier, proxy fences and cluster launch control."""
