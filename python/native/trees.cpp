#include "trees.hpp"

#include <algorithm>

namespace restride::python {
namespace {

bool is_container(nb::handle object) {
  return PyTuple_Check(object.ptr()) || PyList_Check(object.ptr()) || PyDict_Check(object.ptr());
}

/// A dict's keys. Other containers have none.
Objects keys_of(nb::handle container) {
  return PyDict_Check(container.ptr()) ? objects_in(container) : Objects();
}

Objects contents_of(nb::handle container) {
  Objects contents = keys_of(container);
  for (nb::object& item : items_of(container)) contents.push_back(std::move(item));
  return contents;
}

nb::object empty_like(nb::handle container) {
  if (PyList_CheckExact(container.ptr())) return nb::list();
  if (PyDict_CheckExact(container.ptr())) return nb::dict();
  nb::object copy = nb::module_::import_("copy").attr("copy")(container);
  copy.attr("clear")();
  return copy;
}

void fill(nb::handle container, const Objects& keys, const Objects& items) {
  if (PyDict_Check(container.ptr())) {
    for (size_t i = 0; i < std::min(keys.size(), items.size()); ++i) container[keys[i]] = items[i];
  } else if (PyList_CheckExact(container.ptr())) {
    for (const nb::object& item : items) nb::borrow<nb::list>(container).append(item);
  } else {
    Objects all = items;
    container.attr("extend")(tuple_of(all));
  }
}

/// A container that holds itself is a `RecursionError`.
class Descent {
 public:
  Descent() {
    if (Py_EnterRecursiveCall(" in the arguments or results of a fused function") != 0)
      throw nb::python_error();
  }
  Descent(const Descent&) = delete;
  Descent& operator=(const Descent&) = delete;
  ~Descent() { Py_LeaveRecursiveCall(); }
};

}  // namespace

bool Twin::has_changed() const {
  return !std::ranges::equal(contents_of(copy), first_contents,
                             [](nb::handle a, nb::handle b) { return a.is(b); });
}

void Twin::refill_original(const Objects& items) const {
  original.attr("clear")();
  fill(original, keys_of(copy), items);
}

Objects items_of(nb::handle container) {
  if (!PyDict_Check(container.ptr())) return objects_in(container);
  if (!PyDict_CheckExact(container.ptr())) return objects_in(container.attr("values")());
  Objects values;
  for (const auto [key, value] : nb::borrow<nb::dict>(container))
    values.push_back(nb::borrow(value));
  return values;
}

nb::object replace_leaves(nb::handle tree, IsLeaf is_leaf,
                          FunctionRef<nb::object(nb::handle)> change, Twins* twins) {
  if (is_leaf(tree)) return change(tree);
  if (!is_container(tree)) return nb::borrow(tree);
  const Descent descent;
  Objects items = items_of(tree);
  bool is_same = true;
  for (nb::object& item : items) {
    nb::object replaced = replace_leaves(item, is_leaf, change, twins);
    is_same &= replaced.is(item);
    item = std::move(replaced);
  }
  if (is_same) return nb::borrow(tree);
  if (PyTuple_CheckExact(tree.ptr())) return tuple_of(items);
  if (PyTuple_Check(tree.ptr())) return nb::getattr(tree, "_make", tree.type())(tuple_of(items));
  nb::object copy = empty_like(tree);
  fill(copy, keys_of(tree), items);
  if (twins != nullptr) twins->push_back({nb::borrow(tree), copy, contents_of(copy)});
  return copy;
}

void collect_leaves(nb::handle tree, IsLeaf is_leaf, Objects& leaves) {
  replace_leaves(tree, is_leaf,
                 [&](nb::handle leaf) { return leaves.emplace_back(nb::borrow(leaf)); });
}

}  // namespace restride::python
