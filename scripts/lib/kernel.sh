# shellcheck shell=bash
# Puts Debian's cloud kernel, and the modules that a guest needs, in build/kernel. The package is
# only unpacked, so the machine's own kernel and boot loader are left as they are.

KERNEL_FILES='vmlinuz-.*|modules\.builtin|(virtio(_ring|_mmio|_console|_blk|fs)?|fuse|overlay|llc|stp|bridge|veth)\.ko.*'

kernel_unpack() {
    local work=$1 package
    package=$(apt-cache depends linux-image-cloud-amd64 | sed -n 's/.*Depends: //p' | sed -n 1p)
    [ -n "$package" ] && (cd "$work" && apt-get -qq download "$package" 2>log) || return 1
    mkdir "$work/kernel"
    dpkg-deb -x "$work"/*.deb "$work/all" || return 1
    # Which of these are modules, and which are built in, differs from one release to the next.
    (cd "$work/all" && find . -type f -regextype egrep -regex ".*/($KERNEL_FILES)" -print0 |
        xargs -0 cp --parents -t ../kernel)
}

kernel_provide() {
    local work
    if [ "$(cat build/kernel/files 2>/dev/null)" = "$KERNEL_FILES" ]; then return; fi
    work=$(mktemp -d)
    if have apt-get && kernel_unpack "$work"; then
        echo "$KERNEL_FILES" >"$work/kernel/files"
        rm -rf build/kernel
        mv "$work/kernel" build/kernel
    else
        cat "$work/log" >&2 2>/dev/null || true
        say "found no linux-image-cloud-amd64, which the VM tiers need; see docs/reference/tiers.md"
    fi
    rm -rf "$work"
}
