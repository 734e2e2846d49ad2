//! How pairs become the bytes of a file.

use std::cmp::Reverse;
use std::io::{self, Write};
use std::marker::PhantomData;

use super::ordered::PartWriter;
use crate::base::error::{Result, TaskResult};
use crate::codec::{Data, for_each_tuple};
use crate::shuffle::Buffer;

/// Writes pairs. Each task has its own clone, and the tasks' bytes are joined in order.
pub trait OutputFormat<K: ?Sized, V: ?Sized>: Clone + Send + Sync {
    /// Whether its bytes are the same wherever one task ends and the next begins. If not, as with a format that
    /// makes blocks or counts its pairs, one clone writes each whole file, on one thread.
    fn is_stateless(&self) -> bool {
        true
    }

    /// The memory that each clone holds, for the budget to set aside.
    fn memory(&self) -> usize {
        0
    }

    /// Writes what a file starts with.
    fn begin(&mut self, out: &mut PartWriter<'_>) -> TaskResult {
        let _ = out;
        Ok(())
    }

    /// Writes one pair.
    fn write(&mut self, key: &K, value: &V, out: &mut PartWriter<'_>) -> TaskResult;

    /// Writes what it has held back, because the task is over.
    fn flush(&mut self, out: &mut PartWriter<'_>) -> TaskResult {
        let _ = out;
        Ok(())
    }

    /// Writes what a file ends with.
    fn end(&mut self, out: &mut PartWriter<'_>) -> TaskResult {
        let _ = out;
        Ok(())
    }
}

impl<K: ?Sized, V: ?Sized, F> OutputFormat<K, V> for F
where
    F: FnMut(&K, &V, &mut PartWriter<'_>) -> TaskResult + Clone + Send + Sync,
{
    #[inline]
    fn write(&mut self, key: &K, value: &V, out: &mut PartWriter<'_>) -> TaskResult {
        self(key, value, out)
    }
}

/// A line for each pair: the key, a tab, the value. A `()` is left out with its tab. Nothing is escaped.
#[derive(Clone, Copy, Debug)]
pub struct Text;

impl<K: ToText + ?Sized, V: ToText + ?Sized> OutputFormat<K, V> for Text {
    #[inline]
    fn write(&mut self, key: &K, value: &V, out: &mut PartWriter<'_>) -> TaskResult {
        (key, value).write_text(out)?;
        Ok(out.put(b"\n")?)
    }
}

/// A key or value as [`Text`] writes it. The parts of a tuple are joined by tabs, those of a list by
/// commas; `None` is empty, and a `Duration` is in seconds.
pub trait ToText {
    /// Whether there is never anything to write, so that no tab is needed either.
    const IS_UNIT: bool = false;

    /// Writes the text.
    fn write_text(&self, out: &mut impl Write) -> io::Result<()>;

    /// Writes a list. `u8` overrides this, so that bytes are written as they are.
    #[doc(hidden)]
    fn write_list(items: &[Self], out: &mut impl Write) -> io::Result<()>
    where
        Self: Sized,
    {
        items.iter().enumerate().try_for_each(|(index, item)| {
            out.write_all(if index > 0 { b"," } else { b"" })?;
            item.write_text(out)
        })
    }
}

macro_rules! to_text {
    ($generics:tt $($type:ty),+: |$this:ident, $out:ident| $body:expr) => {$(
        to_text!(@one $generics $type: |$this, $out| $body);
    )+};
    (@one [$($generics:tt)*] $type:ty: |$this:ident, $out:ident| $body:expr) => {
        impl<$($generics)*> ToText for $type {
            #[inline]
            fn write_text(&self, $out: &mut impl Write) -> io::Result<()> {
                let $this = self;
                $body
            }
        }
    };
}

to_text!([] u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize: |this, out| {
    out.write_all(itoa::Buffer::new().format(*this).as_bytes())
});
to_text!([] f32, f64, bool, char: |this, out| write!(out, "{this}"));
to_text!([] str, String: |this, out| out.write_all(this.as_bytes()));
to_text!([T: ToText] [T], Vec<T>: |this, out| T::write_list(this, out));
to_text!([T: ToText, const N: usize] [T; N]: |this, out| T::write_list(this, out));
to_text!([] std::time::Duration: |this, out| write!(out, "{}.{:09}", this.as_secs(), this.subsec_nanos()));
to_text!([T: ToText] Option<T>: |this, out| this.as_ref().map_or(Ok(()), |value| value.write_text(out)));
to_text!([T: ToText] Reverse<T>: |this, out| this.0.write_text(out));

impl ToText for u8 {
    fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        u16::from(*self).write_text(out)
    }

    #[inline]
    fn write_list(items: &[u8], out: &mut impl Write) -> io::Result<()> {
        out.write_all(items)
    }
}

impl ToText for () {
    const IS_UNIT: bool = true;

    #[inline]
    fn write_text(&self, _: &mut impl Write) -> io::Result<()> {
        Ok(())
    }
}

impl<T: ToText + ?Sized> ToText for &T {
    const IS_UNIT: bool = T::IS_UNIT;

    #[inline]
    fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        T::write_text(self, out)
    }
}

macro_rules! tuple {
    ($len:literal: $($index:tt $part:ident $source:ident),+) => {
        to_text!([$($part: ToText),+] ($($part,)+): |this, out| {
            let mut started = false;
            $(if !$part::IS_UNIT {
                if std::mem::replace(&mut started, true) {
                    out.write_all(b"\t")?;
                }
                this.$index.write_text(out)?;
            })+
            Ok(())
        });
    };
}

for_each_tuple!(tuple);

/// An [`OutputFormat`] on encoded pairs.
pub(crate) trait RowFormat: Send + Sync {
    fn is_stateless(&self) -> bool {
        true
    }

    fn memory(&self) -> usize {
        0
    }

    fn fresh(&self) -> Box<dyn RowFormat + '_>;
    fn begin(&mut self, out: &mut PartWriter<'_>) -> Result<()>;
    fn write(&mut self, key: &[u8], value: &[u8], out: &mut PartWriter<'_>) -> Result<()>;
    fn write_all(&mut self, rows: &Buffer, out: &mut PartWriter<'_>) -> Result<()>;
    fn flush(&mut self, out: &mut PartWriter<'_>) -> Result<()>;
    fn end(&mut self, out: &mut PartWriter<'_>) -> Result<()>;
}

pub(crate) struct Erased<F, K: ?Sized, V: ?Sized>(F, PhantomData<fn(&K, &V)>);

impl<F, K: ?Sized, V: ?Sized> Erased<F, K, V> {
    pub(crate) fn new(format: F) -> Self {
        Self(format, PhantomData)
    }
}

impl<F: OutputFormat<K, V>, K: Data + ?Sized, V: Data + ?Sized> RowFormat for Erased<F, K, V> {
    fn is_stateless(&self) -> bool {
        self.0.is_stateless()
    }

    fn memory(&self) -> usize {
        self.0.memory()
    }

    fn fresh(&self) -> Box<dyn RowFormat + '_> {
        Box::new(Self::new(self.0.clone()))
    }

    fn begin(&mut self, out: &mut PartWriter<'_>) -> Result<()> {
        Ok(self.0.begin(out)?)
    }

    fn write(&mut self, key: &[u8], value: &[u8], out: &mut PartWriter<'_>) -> Result<()> {
        Ok(self.0.write(K::view(key, &mut None)?, V::view(value, &mut None)?, out)?)
    }

    fn write_all(&mut self, rows: &Buffer, out: &mut PartWriter<'_>) -> Result<()> {
        let (mut key_slot, mut value_slot) = (None, None);
        for (key, value) in rows.pairs() {
            self.0.write(K::view(key, &mut key_slot)?, V::view(value, &mut value_slot)?, out)?;
        }
        Ok(())
    }

    fn flush(&mut self, out: &mut PartWriter<'_>) -> Result<()> {
        Ok(self.0.flush(out)?)
    }

    fn end(&mut self, out: &mut PartWriter<'_>) -> Result<()> {
        Ok(self.0.end(out)?)
    }
}
