// ---- One launch, as a copy on each SM. kernels/include/every_sm.cuh is the kernel's side.

struct Dim3 {
  u32 x, y, z;
  u32 count() const { return x * y * z; }
};

constexpr u32 FILL_THE_GPU = 0;

struct Shape {
  Dim3 grid, block, cluster;  // of one copy
  int shared;
  u32 copies;
  bool may_share_sms;
  double deadline_seconds;
};

// As in kernels/include/mbarrier.cuh: a wait that gives up fills this in, and then traps.
struct StuckWait {
  u32 line, barrier, parity, thread, block[4];
  uint8_t is_stuck[1024];
};

// As in kernels/include/stopwatch.cuh: the least time of any launch so far.
struct Timing {
  u32 cycles, nanoseconds;
};

constexpr u32 UNWRITTEN = 0xFFFFFFFF;  // in the census, and in a Timing

const char* code_suffix = ".cubin";
Sms failed_sms;

class Launch {
 public:
  std::vector<Bytes> parameters;
  Sms reached;

  Launch(std::string name, std::string code, const char* kernel, Shape shape) : name(name), shape(shape) {
    Bytes image = file(code + code_suffix);
    image.push_back(0);  // PTX is a C string
    CALL(cuModuleLoadData, &module, image.data());
    CALL(cuModuleGetFunction, &function, module, kernel);
    listen_for_stuck_waits();
    spread_over_sms();
    census = Buffer::guarded(sizeof(u32) * (1 + copies * shape.grid.count()));
  }

  CUdeviceptr buffer(size_t size) { return buffers.emplace_back(Buffer::guarded(size)).address; }
  CUdeviceptr buffer_before_unmapped_page(size_t size) {
    return buffers.emplace_back(Buffer::before_unmapped_page(size)).address;
  }

  // Each copy of the kernel gets its own copy of this buffer, which starts as `original` is.
  Output& output(CUdeviceptr original, size_t element_size, const char* description) {
    const Buffer& buffer = *std::find_if(buffers.begin(), buffers.end(), [&](auto& b) { return b.address == original; });
    const size_t size = buffer.size;
    outputs.push_back({description, element_size, buffer, Buffer::guarded(size, copies), Bytes(size, 0xFF),
                       Bytes(size), Bytes(size)});
    return outputs.back();
  }

  void set_variable(const char* variable, const Bytes& bytes) {
    CUdeviceptr address;
    CALL(cuModuleGetGlobal, &address, nullptr, module, variable);
    upload(address, bytes);
  }

  // No SM may take more or fewer cycles than the median SM by over `margin` of them.
  void hold_in_step(CUdeviceptr timings_by_sm, size_t sm_ids, double margin) { step = {timings_by_sm, sm_ids, margin}; }

  // The parameters EverySm, PerSm and PerSmMap.
  Bytes every_sm() const { return patched(words({0, 0, first_wave, 0}), {{0, pointer(census.address)}}); }

  Bytes per_sm(const Output& output, size_t offset) const {
    const uint64_t first_and_stride[] = {output.copies.address + offset, copies > 1 ? output.copies.stride : 0};
    return bytes_of(first_and_stride);
  }

  Bytes per_sm_map(const Output& output, size_t parameter_size, std::function<Bytes(CUdeviceptr)> encode) const {
    if (copies * sizeof(CUtensorMap) > parameter_size) finish(CANNOT_RUN, "this GPU has too many SMs for the kernel");
    std::map<size_t, Bytes> maps;
    for (size_t copy = 0; copy < copies; ++copy) maps[copy * sizeof(CUtensorMap)] = encode(output.copies.at(copy));
    return patched(Bytes(parameter_size), maps);
  }

  // Launches once, prints what is wrong, and returns whether all was right.
  bool run() {
    for (const Output& output : outputs)
      for (size_t copy = 0; copy < copies; ++copy)
        CALL_UNDER_TEST(cuMemcpyDtoD, output.copies.at(copy), output.original.address, output.original.size);
    CALL_UNDER_TEST(cuMemsetD32, census.address, UNWRITTEN, census.size / sizeof(u32));
    CALL_UNDER_TEST(cuMemsetD32, census.address, 0, 1);

    std::vector<void*> addresses;
    for (Bytes& parameter : parameters) addresses.push_back(parameter.data());
    const CUlaunchConfig config = configured({shape.grid.x, shape.grid.y, shape.grid.z * copies}, shared);
    CALL_UNDER_TEST(cuLaunchKernelEx, &config, function, addresses.data(), nullptr);
    wait();

    sm_of_block = download<u32>(census.address + sizeof(u32), copies * shape.grid.count());
    reached.insert(sm_of_block.begin(), sm_of_block.end());
    reached.erase(UNWRITTEN);
    const bool stayed_in_bounds = check_guards();
    return check_results() && stayed_in_bounds;
  }

  bool kept_step() const {
    std::map<u32, u32> cycles_of;
    std::vector<u32> sorted;
    const auto timings = download<Timing>(step.timings, step.sm_ids);
    for (u32 sm = 0; sm < timings.size(); ++sm)
      if (timings[sm].cycles != UNWRITTEN) sorted.push_back(cycles_of[sm] = timings[sm].cycles);
    std::sort(sorted.begin(), sorted.end());
    bool is_right = true;
    for (const auto& [sm, cycles] : cycles_of) {
      const double median = sorted[sorted.size() / 2];
      if (std::abs(cycles / median - 1) <= step.margin) continue;
      printf("  %s took %u cycles at best on SM %u, and %.0f on the median SM\n", name.c_str(), cycles, sm, median);
      failed_sms.insert(sm);
      is_right = false;
    }
    return is_right;
  }

  // The driver decides which SMs a cluster can use, so only a launch without clusters must reach them all.
  bool missed_sms() const { return shape.cluster.count() == 1 && reached.size() < first_wave; }

  const std::string name;

 private:
  Shape shape;
  int shared;
  u32 copies, first_wave;
  CUmodule module;
  CUfunction function;
  CUlaunchAttribute cluster_attribute = {};
  StuckWait* stuck;
  Buffer census;
  std::vector<u32> sm_of_block;
  std::vector<Buffer> buffers;
  std::deque<Output> outputs;
  struct {
    CUdeviceptr timings;
    size_t sm_ids;
    double margin;
  } step = {};

  CUlaunchConfig configured(Dim3 grid, int shared_bytes) {
    CALL(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes);
    if (shape.cluster.count() > 8)  // not portable
      CALL(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
    cluster_attribute.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    cluster_attribute.value.clusterDim = {shape.cluster.x, shape.cluster.y, shape.cluster.z};
    const u32 attributes = shape.cluster.count() > 1 ? 1 : 0;
    const Dim3 block = shape.block;
    return {grid.x, grid.y, grid.z, block.x, block.y, block.z, u32(shared_bytes), nullptr, &cluster_attribute, attributes};
  }

  // Blocks that take over half of an SM's shared memory get an SM each.
  void spread_over_sms() {
    const int whole_sm = std::max(shape.shared, gpu.most_shared / 2 + 1024);
    int resident_clusters = gpu.sm_count;
    if (shape.cluster.count() > 1) {
      const CUlaunchConfig config = configured(shape.cluster, whole_sm);
      CALL(cuOccupancyMaxActiveClusters, &resident_clusters, function, &config);
      if (!resident_clusters) finish(CANNOT_RUN, "this GPU cannot hold a cluster of %u", shape.cluster.count());
    }
    const u32 reachable = resident_clusters * shape.cluster.count(), blocks = shape.grid.count();
    copies = shape.copies == FILL_THE_GPU ? std::max(2u, (reachable + blocks - 1) / blocks) : shape.copies;
    first_wave = std::min(reachable, copies * blocks);
    shared = shape.may_share_sms ? shape.shared : whole_sm;
  }

  // The record is in host memory, which can still be read after the trap.
  void listen_for_stuck_waits() {
    CALL(cuMemHostAlloc, reinterpret_cast<void**>(&stuck), sizeof *stuck, CU_MEMHOSTALLOC_DEVICEMAP);
    *stuck = {};
    CUdeviceptr record;
    if (DRIVER(cuModuleGetGlobal)(&record, nullptr, module, "stuck_wait_record") == CUDA_SUCCESS)
      upload(record, bytes_of(stuck));
  }

  void wait() const {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(shape.deadline_seconds);
    CUresult result;
    while ((result = DRIVER(cuStreamQuery)(nullptr)) == CUDA_ERROR_NOT_READY) {
      if (std::chrono::steady_clock::now() > deadline)
        finish(FAIL, "%s did not end in %.0f s", name.c_str(), shape.deadline_seconds);
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
    if (result == CUDA_SUCCESS) return;
    if (!stuck->line) finish(FAIL, "%s faulted with %s", name.c_str(), error_name(result));
    Sms sms;
    for (u32 sm = 0; sm < sizeof stuck->is_stuck; ++sm)
      if (stuck->is_stuck[sm]) sms.insert(sm);
    printf("  At line %u, thread %u gave up waiting for parity %u of the mbarrier at shared address 0x%x\n",
           stuck->line, stuck->thread, stuck->parity, stuck->barrier);
    finish(FAIL, "%s was stuck on %s", name.c_str(), named(sms).c_str());
  }

  Sms sms_of(const std::vector<size_t>& some_copies) const {
    Sms sms;
    const size_t blocks = shape.grid.count();
    for (const size_t copy : some_copies) sms.insert(&sm_of_block[copy * blocks], &sm_of_block[copy * blocks] + blocks);
    sms.erase(UNWRITTEN);
    return sms;
  }

  bool check_guards() const {
    for (const Buffer& buffer : buffers)
      if (buffer.was_overrun()) finish(FAIL, "%s wrote outside a buffer of %zu bytes", name.c_str(), buffer.size);
    std::vector<size_t> overran;
    for (const Output& output : outputs)
      for (size_t copy = 0; copy < copies; ++copy)
        if (output.copies.was_overrun(copy)) overran.push_back(copy);
    return blame(overran, "wrote outside its buffers");
  }

  bool check_results() const {
    std::vector<size_t> wrong;
    for (const Output& output : outputs)
      for (const size_t copy : output.wrong_copies(copies, [&](auto& some) { return sms_of(some); }))
        wrong.push_back(copy);
    return blame(wrong, "gave a wrong result");
  }

  // Names the SMs of these copies, and returns true if there are none.
  bool blame(const std::vector<size_t>& some_copies, const char* what) const {
    if (some_copies.empty()) return true;
    const Sms sms = sms_of(some_copies);
    const char* doubt = shape.grid.count() > 1 ? ". Several SMs make each copy, so some of those may be sound" : "";
    printf("  %s %s on %s%s\n", name.c_str(), what, named(sms).c_str(), doubt);
    failed_sms.insert(sms.begin(), sms.end());
    return false;
  }
};
