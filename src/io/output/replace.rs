//! What a file that is about to be replaced passes on to its successor: everything that says who may use it.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

use rustix::fs::{Access, XattrFlags, access, fremovexattr, fsetxattr, getxattr, listxattr};
use rustix::io::Errno;

const ACL: &[u8] = b"system.posix_acl_access";
/// Linux allows no longer value, and no longer list of names.
const LONGEST: usize = 64 << 10;

fn refusal(why: &str) -> io::Error {
    io::Error::other(format!("{why}; name another file, or write into this one with the shell's >"))
}

/// Fails if no rename can replace the file at `path`.
pub(super) fn check(path: &Path) -> io::Result<()> {
    access(path, Access::WRITE_OK)?;
    if access(super::file::parent(path), Access::WRITE_OK).is_err() {
        return Err(refusal("its folder is not writable, so it cannot be replaced"));
    }
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{AtFlags, CWD, StatxAttributes as Flags, StatxFlags, statx};
        let has = |path: &Path, flag| {
            statx(CWD, path, AtFlags::empty(), StatxFlags::empty())
                .is_ok_and(|found| found.stx_attributes.contains(flag))
        };
        if has(path, Flags::MOUNT_ROOT) {
            return Err(refusal("it is a mount point, so it cannot be replaced"));
        }
        if has(path, Flags::APPEND) || has(super::file::parent(path), Flags::APPEND) {
            return Err(refusal("it or its folder is append-only, so it cannot be replaced"));
        }
    }
    Ok(())
}

/// Gives `new` the owner, group, extended attributes, ACL and mode of the file at `path`, which is `old`.
pub(super) fn inherit(new: &File, path: &Path, old: &Metadata) -> io::Result<()> {
    // Only root can give a file away; anyone else keeps the group if they are in it.
    let _ = fchown(new, Some(old.uid()), Some(old.gid()));
    let (now, mut buffer) = (new.metadata()?, vec![0; LONGEST]);
    // This also covers a sticky folder, where only its owner can replace a file.
    if now.uid() != old.uid() {
        return Err(refusal("it belongs to another user, who would not own its replacement"));
    }
    let names = match listxattr(path, &mut buffer) {
        Err(Errno::NOTSUP) => Vec::new(),
        listed => buffer[..listed?].to_vec(),
    };
    let mut names: Vec<_> = names.split(|&byte| byte == 0).filter(|name| !name.is_empty()).collect();
    let has_acl = names.contains(&ACL);
    if now.gid() != old.gid() && (has_acl || (old.mode() >> 3 ^ old.mode()) & 0o7 != 0) {
        return Err(refusal("you are not in its group, so other people could use its replacement"));
    }
    if !has_acl {
        // The folder's default ACL may have given the new file one.
        match fremovexattr(new, ACL) {
            Err(cause) if listxattr_of(new, &mut buffer).any(|name| name == ACL) => return Err(cause.into()),
            _ => {}
        }
    }
    // The ACL comes last, as it can take away the right to set the others.
    names.sort_by_key(|name| *name == ACL);
    // These vouch for the old contents, and writing to the file would have dropped them too.
    names.retain(|name| !matches!(*name, b"security.capability" | b"security.ima" | b"security.evm"));
    for name in names {
        match getxattr(path, name, &mut buffer)
            .and_then(|len| fsetxattr(new, name, &buffer[..len], XattrFlags::empty()))
        {
            // The system may keep a label to itself.
            Err(Errno::ACCESS | Errno::PERM | Errno::NOTSUP) if !name.starts_with(b"system.") => {}
            copied => copied?,
        }
    }
    new.set_permissions(old.permissions())
}

fn listxattr_of<'b>(file: &File, buffer: &'b mut [u8]) -> impl Iterator<Item = &'b [u8]> {
    let len = rustix::fs::flistxattr(file, &mut *buffer).unwrap_or(0);
    buffer[..len].split(|&byte| byte == 0)
}
