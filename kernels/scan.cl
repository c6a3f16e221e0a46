// Inclusive scans of the type T, built on the sub-group functions.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION cl_khr_subgroups : enable

// tests/suites/scans/op.rs has the same order.
enum Op { Add, Max, Min };

static T combine(int op, T a, T b) {
    if (op == Add) return a + b;
    return op == Max ? max(a, b) : min(a, b);
}

static T scan_sub_group(int op, T value) {
    if (op == Add) return sub_group_scan_inclusive_add(value);
    return op == Max ? sub_group_scan_inclusive_max(value) : sub_group_scan_inclusive_min(value);
}

kernel void scan_sub_groups(int op, global const T* x, global T* y) {
    y[get_global_id(0)] = scan_sub_group(op, x[get_global_id(0)]);
}

// Scans each work-group's part of x, and gives each part's total unless `totals` is null. x and y may be the same.
// `partial` has an element for each sub-group.
kernel void scan_work_groups(int op, global const T* x, global T* y, global T* totals, local T* partial, int n) {
    const int i = get_global_id(0);
    // What a work-item past the end holds reaches no result before it.
    T value = scan_sub_group(op, i < n ? x[i] : (T)0);
    if (get_sub_group_local_id() == get_sub_group_size() - 1) partial[get_sub_group_id()] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (i >= n) return;
    for (int before = get_sub_group_id() - 1; before >= 0; --before) value = combine(op, partial[before], value);
    y[i] = value;
    if (totals && (i == n - 1 || get_local_id(0) == get_local_size(0) - 1)) totals[get_group_id(0)] = value;
}

// Completes the scan, given the scanned totals of the work-groups.
kernel void carry(int op, global const T* totals, global T* y, int n) {
    const int i = get_global_id(0);
    if (get_group_id(0) > 0 && i < n) y[i] = combine(op, totals[get_group_id(0) - 1], y[i]);
}

// Faulty: each sum leaves out the work-item's own value.
kernel void exclusive_sum(global const T* x, global T* y) {
    y[get_global_id(0)] = sub_group_scan_exclusive_add(x[get_global_id(0)]);
}

// Faulty: it takes a whole work-group for one sub-group, as it is on a card with 64 lanes.
kernel void sum_of_64_lanes(global const T* x, global T* y) {
    y[get_global_id(0)] = sub_group_scan_inclusive_add(x[get_global_id(0)]);
}
