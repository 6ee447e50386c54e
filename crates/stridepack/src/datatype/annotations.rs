//! Names and attributes that users attach to a type. All clones of a type share them, and they affect neither its
//! layout nor equality.

use std::any::Any;
use std::sync::Arc;

use once_cell::race::OnceBox;

use super::{Datatype, Kind, Predefined, StatedArray};
use crate::datatype::digest::Digest;
use crate::sys::fork_safe::{ForkSafeGuard, ForkSafeMutex};

/// The mutable and lazily computed data of a type. It is allocated at first use.
#[derive(Default)]
pub(crate) struct Extras {
    annotations: ForkSafeMutex<Annotations>,
    pub digest: OnceBox<Digest>,
    pub array: OnceBox<Option<StatedArray>>,
    pub description: OnceBox<Vec<u8>>,
}

#[derive(Default)]
struct Annotations {
    name: Option<String>,
    attributes: Vec<Arc<dyn AnyAttribute>>,
}

/// Identifies one attribute, and holds the callbacks that run when it is copied or deleted.
///
/// ```
/// use stridepack::{AttributeKey, Datatype};
///
/// let generation = AttributeKey::new(|old: &u32| Some(old + 1), |_| ());
/// let face = Datatype::parse("float64[4, 4][:, 0]")?;
/// face.set_attribute(&generation, 1);
/// assert_eq!(Datatype::dup(&face)?.attribute(&generation).as_deref(), Some(&2));
/// # Ok::<(), stridepack::Error>(())
/// ```
pub struct AttributeKey<T>(Arc<Callbacks<T>>);

type CopyCallback<T> = Box<dyn Fn(&T) -> Option<T> + Send + Sync>;

struct Callbacks<T> {
    copy: CopyCallback<T>,
    delete: Box<dyn Fn(&T) + Send + Sync>,
}

impl<T> AttributeKey<T> {
    /// `copy` returns the value, if any, that [`Datatype::dup`] puts on the new type. `delete` is called with a value
    /// when it is replaced or deleted, or when its type is dropped.
    pub fn new(
        copy: impl Fn(&T) -> Option<T> + Send + Sync + 'static,
        delete: impl Fn(&T) + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(Callbacks { copy: Box::new(copy), delete: Box::new(delete) }))
    }
}

impl<T> Clone for AttributeKey<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> std::fmt::Debug for AttributeKey<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("AttributeKey").finish_non_exhaustive()
    }
}

struct Attribute<T> {
    key: AttributeKey<T>,
    value: Arc<T>,
}

impl<T> Drop for Attribute<T> {
    fn drop(&mut self) {
        (self.key.0.delete)(&self.value);
    }
}

/// An `Attribute<T>` with `T` erased.
trait AnyAttribute: Any + Send + Sync {
    fn copied(&self) -> Option<Arc<dyn AnyAttribute>>;
}

impl<T: Send + Sync + 'static> AnyAttribute for Attribute<T> {
    fn copied(&self) -> Option<Arc<dyn AnyAttribute>> {
        Some(Arc::new(Self { key: self.key.clone(), value: Arc::new((self.key.0.copy)(&self.value)?) }))
    }
}

impl Annotations {
    fn find<T: 'static>(&self, key: &AttributeKey<T>) -> Option<(usize, &Attribute<T>)> {
        let typed = self
            .attributes
            .iter()
            .enumerate()
            .filter_map(|(at, each)| Some((at, (&**each as &dyn Any).downcast_ref::<Attribute<T>>()?)));
        typed.into_iter().find(|(_, attribute)| Arc::ptr_eq(&attribute.key.0, &key.0))
    }

    fn take<T: 'static>(&mut self, key: &AttributeKey<T>) -> Option<Arc<dyn AnyAttribute>> {
        let (at, _) = self.find(key)?;
        Some(self.attributes.remove(at))
    }
}

static PREDEFINED_EXTRAS: [OnceBox<Extras>; Predefined::ALL.len()] =
    [const { OnceBox::new() }; Predefined::ALL.len()];

impl Datatype {
    fn extras_cell(&self) -> &OnceBox<Extras> {
        match self.kind() {
            Kind::Predefined(predefined) => &PREDEFINED_EXTRAS[*predefined as usize],
            Kind::Derived(derived) => &derived.extras,
        }
    }

    pub(crate) fn extras(&self) -> &Extras {
        self.extras_cell().get_or_init(Box::default)
    }

    /// Locks the annotations. Callbacks may use the type, so they must not run while the guard is held.
    fn annotations(&self) -> ForkSafeGuard<'_, Annotations> {
        self.extras().annotations.lock()
    }

    /// The name last set. Until then, a predefined type's is its MPI name and a derived type's is empty.
    pub fn name(&self) -> String {
        self.annotations()
            .name
            .clone()
            .unwrap_or_else(|| self.as_predefined().map_or("", Predefined::mpi_name).into())
    }

    /// Sets the name that [`name`](Self::name) returns and [`dump`](Self::dump) prints.
    pub fn set_name(&self, name: impl Into<String>) {
        let name = name.into();
        self.annotations().name = Some(name);
    }

    /// The value attached under a key.
    pub fn attribute<T: 'static>(&self, key: &AttributeKey<T>) -> Option<Arc<T>> {
        self.annotations().find(key).map(|(_, attribute)| attribute.value.clone())
    }

    /// Attaches a value, deleting the one that the key had.
    pub fn set_attribute<T: Send + Sync + 'static>(&self, key: &AttributeKey<T>, value: T) {
        let mut annotations = self.annotations();
        let replaced = annotations.take(key);
        annotations.attributes.push(Arc::new(Attribute { key: key.clone(), value: Arc::new(value) }));
        drop((annotations, replaced));
    }

    /// Deletes the value under a key, and says whether there was one.
    pub fn delete_attribute<T: 'static>(&self, key: &AttributeKey<T>) -> bool {
        let deleted = self.annotations().take(key);
        deleted.is_some()
    }

    pub(super) fn copy_attributes_from(&self, original: &Self) {
        if original.extras_cell().get().is_some() {
            let attributes = original.annotations().attributes.clone();
            let copies = attributes.iter().filter_map(|attribute| attribute.copied()).collect();
            // The new type has no attributes yet, so no delete callback runs under the lock.
            self.annotations().attributes = copies;
        }
    }
}
