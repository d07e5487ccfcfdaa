"""What the user gave as DATA, with the groundwork that the readers share."""

import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from auditor import wording
from auditor.config import Config
from auditor.errors import AuditError
from auditor.inputs.files import IMAGE_SUFFIXES, Tree, is_dicom, open_tree, read_file, suffix
from auditor.inputs.images.dicom import patient_of
from auditor.inputs.layout import doubts, patterns
from auditor.inputs.layout.absences import absences, refuse_dangling
from auditor.inputs.layout.account import Account, Role, unread_format
from auditor.inputs.layout.choices import choice, excluding, option
from auditor.inputs.layout.masks import find_masks
from auditor.inputs.layout.placement import Placement, place
from auditor.inputs.samples import Remark, Samples
from auditor.inputs.spelling import group_spellings
from auditor.inputs.tables.parse import TABLE_SUFFIXES
from auditor.system.remote import Location, locate

CONTAINERS = ("parquet", "npz")  # Files that may hold the images themselves.
HEADER_BYTES = 2**16  # A DICOM file names its patient well within these.


class Source:
    def __init__(self, data: Any, config: Config) -> None:
        self.data, self.config, self.account = data, config, Account()
        self.remarks: list[Remark] = []  # Left by a reader that then declined.
        self.masks: list[str] = []
        self.file: Location | None = None  # If DATA is a table or a container.
        if self.is_path and self.path.is_file():
            if kind := unread_format(self.path.name):
                raise AuditError(f"{kind} is not read; save the images as files, or as .npz.")
            if suffix(self.path.name) in (*TABLE_SUFFIXES, *CONTAINERS):
                self.file = self.path
                table = self.path if isinstance(self.path, Path) else Path(self.path.name)
                self.config = replace(config, labels=tuple(dict.fromkeys((table, *config.labels))))

    @property
    def is_path(self) -> bool:
        return isinstance(self.data, str | os.PathLike)

    @cached_property
    def path(self) -> Location:
        return locate(self.data)

    @cached_property
    def whole(self) -> Tree:
        """Every file, whatever the options say."""
        return open_tree(self.file.parent if self.file else self.path)

    @cached_property
    def tree(self) -> Tree:
        """Without masks, and without what `--include` and `--exclude` leave out."""
        tree = self._picked()
        self.masks = [] if self.config.keep_masks else find_masks(tree)
        self.account.note(Role.COMPANION, "mask (--keep-masks audits them)", self.masks)
        return tree.without(set(self.masks))

    def _picked(self) -> Tree:
        whole, config = self.whole, self.config
        for name in ("include", "exclude"):
            # A project's standing exclusions need not all apply.
            globs = () if name == "exclude" and name in config.configured else getattr(config, name)
            for glob in globs:
                if not any(map(patterns.matcher([glob]), (*whole.files, *whole.folders))):
                    raise AuditError(
                        f"--{name} {glob} matches no file; write it from the dataset's folder, "
                        f"where paths look like {next(iter(whole.files), 'cat/1.jpg')}."
                    )
        excluded, included = map(patterns.matcher, (config.exclude, config.include))
        for folder, cause in whole.unreadable.items():
            if not excluded(folder):
                raise choice(
                    f"Cannot read {folder} ({cause}), so check its permissions",
                    {excluding([folder]): "if it is no part of the dataset"},
                )
        if not config.exclude and not config.include:
            return whole
        gone = list(filter(excluded, (*whole.files, *whole.folders)))
        data = [*whole.images, *(path for path in whole.others if suffix(path) in CONTAINERS)]
        others = [path for path in data if config.include and not included(path)]
        self.account.note(Role.LEFT_OUT, "by --exclude", set(gone) - set(whole.folders))
        self.account.note(Role.LEFT_OUT, "by --include", others)
        return whole.without({*gone, *others})

    def containers(self, ending: str) -> Tree:
        """With only those files, unless the user has named a table for image files."""
        if self.file:
            folder, files = self.file.parent, [self.file.name]
            tree = Tree(folder, lambda path, size: read_file(folder, path, size), files)
        else:
            tree = self.tree
            files = [] if self.config.labels else tree.others
        return replace(tree, files=sorted(name for name in files if suffix(name) == ending))

    @cached_property
    def placement(self) -> Placement:
        tree, names = self.tree, {old.casefold(): new for old, new in self.config.split_values}
        if not tree.images:
            kinds = sorted(set(filter(None, map(unread_format, tree.others))))
            unread = f", and {wording.listing(kinds)} is not read" if kinds else ""
            raise AuditError(
                f"There are no images in {self.data}{unread}; give the folder that holds the class "
                "folders, or the images and their label table."
            )
        placement = place(tree, names)
        refuse_dangling(tree, placement)
        if self.config.path_pattern:
            placement = patterns.placed_by(self.config.path_pattern, tree.images, placement, names)
        if skipped := {path for path, (split, _) in placement.placed.items() if split == "skip"}:
            self.account.note(Role.LEFT_OUT, "by --split-values", skipped)
            self.tree = tree.without(skipped)
            placed = {path: one for path, one in placement.placed.items() if path not in skipped}
            roots = {split: root for split, root in placement.roots.items() if split != "skip"}
            placement = replace(placement, roots=roots, placed=placed)
        return placement

    def of_image_files(self, samples: Samples) -> Samples:
        """Completes samples that are each a file of the tree."""
        tree, whole = self.tree, self.whole
        if not samples.has_splits and (pattern := patterns.split_in_names(samples.paths)):
            # Not taken unasked, since a set that was pooled on purpose keeps such names.
            message = (
                f"The data was read without splits, though names such as {samples.paths[0]} say "
                "one."
            )
            fix = f"To split by them, give `{option('--path-pattern', pattern)}`."
            self.remarks.append(Remark("splits-in-names", message, fix, [], harmless=True))
        doubts.refuse_unread_splits(tree, samples)
        left_out = set(whole.images) - set(tree.images)
        return replace(
            self._with_groups(samples),
            remarks=[
                *samples.remarks,
                *self.remarks,
                *absences(tree, self.placement, samples, left_out),
            ],
            listing=whole.listing,
            linked=whole.linked,
            plain_files=whole.location.is_dir() and not whole.archives,
        )

    def of_containers(self, samples: Samples, digest: str) -> Samples:
        """Completes samples whose paths are a file's, then "#" and a row."""
        files = {path.rpartition("#")[0] for path in samples.paths}
        self.account.note(Role.SAMPLE, "holds images and labels", files)
        if self.file:
            self.whole = self.containers(suffix(self.file.name))  # What lies beside it is not DATA.
            return replace(samples, name=Path(self.file.name).stem, listing=digest)
        refuse_dangling(self.tree, Placement("", {}, {}))
        return replace(samples, listing=digest, linked=self.whole.linked)

    def _with_groups(self, samples: Samples) -> Samples:
        pattern = self.config.path_pattern
        if pattern and "group" in patterns.compile_pattern(pattern).groupindex:
            if samples.groups:
                raise AuditError("Both --group-column and --path-pattern give groups; keep one.")
            found = [one.get("group", "") for one in patterns.fields_in(pattern, samples.paths)]
            return replace(samples, groups=group_spellings(found), group_name="group")
        if samples.groups:
            return samples
        patients = [self._patient(path) for path in samples.paths]
        if len(set(patients) - {""}) < 2:  # An anonymiser may have given all files one id.
            return samples
        return replace(samples, groups=group_spellings(patients), group_name="PatientID")

    def _patient(self, path: str) -> str:
        if (ending := suffix(path)) in IMAGE_SUFFIXES and ending not in ("dcm", "dicom"):
            return ""
        try:
            head = self.tree.read_some(path, HEADER_BYTES)
        except OSError:
            return ""
        return patient_of(head) if is_dicom(head) else ""
