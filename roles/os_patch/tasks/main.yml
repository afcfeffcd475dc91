---
- name: Patch and reboot
  become: true
  # The next step of ours turns the loss of a host into a failure.
  ignore_unreachable: true
  block:
    - name: See what is pending
      noderoll.core._os_patch:
        step: begin
        remediations: "{{ __os_patch_remediations }}"
        # A roll reports on all of a node's remediations together.
        so_far: "{{ os_patch_result if __os_patch_remediations else {} }}"
      register: os_patch_result

    - name: Finish an installation that was cut off
      ansible.builtin.command: dpkg --configure --pending --force-confdef --force-confold
      environment:
        DEBIAN_FRONTEND: noninteractive
      changed_when: true
      when: os_patch_result.todo.repair | default(false)
      register: __os_patch_repair

    - name: Install the updates with apt
      ansible.builtin.apt:
        upgrade: safe
        force_apt_get: true
        lock_timeout: "{{ os_patch_result.todo.lock_timeout }}"
      environment: "{{ os_patch_result.todo.environment | default({}) }}"
      when: os_patch_result.todo.install | default('') == 'apt'
      register: __os_patch_apt

    - name: Install the updates with dnf
      ansible.builtin.dnf:
        name: "*"
        state: latest  # noqa: package-latest
        security: "{{ os_patch_result.todo.security }}"
        exclude: "{{ os_patch_result.todo.exclude }}"
        nobest: true
        lock_timeout: "{{ os_patch_result.todo.lock_timeout }}"
        use_backend: "{{ os_patch_result.todo.install }}"
      when: os_patch_result.todo.install | default('') in ['dnf4', 'dnf5']
      register: __os_patch_dnf

    - name: See what changed
      noderoll.core._os_patch:
        step: review
        remediations: "{{ __os_patch_remediations }}"
        so_far: "{{ os_patch_result }}"
        was_lost: "{{ __os_patch_repair is unreachable or __os_patch_apt is unreachable or __os_patch_dnf is unreachable }}"
      register: os_patch_result

    - name: Reboot and wait for the host to answer
      ansible.builtin.reboot:
        reboot_timeout: "{{ os_patch_result.todo.reboot_timeout }}"
      when: os_patch_result.todo.reboot | default(false)
      register: __os_patch_reboot

    - name: Sum up
      noderoll.core._os_patch:
        step: end
        remediations: "{{ __os_patch_remediations }}"
        so_far: "{{ os_patch_result }}"
        was_lost: "{{ __os_patch_reboot is unreachable }}"
      register: os_patch_result
